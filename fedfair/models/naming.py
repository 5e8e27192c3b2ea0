"""Give a private model's hashed categories their names, from one's own rows."""

import numpy as np

from fedfair.data.hashing import customers_by_label
from fedfair.data.personal import name_people
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.models.model import Model
from fedfair.schema.inputs import Input, cell_name, hash_cell


def with_category_names(model: Model, site: Site) -> Model:
    """Each cell takes its commonest label, if enough customers carry that."""
    inputs = [_named(one, site) if one.hashed else one for one in model.encoding.inputs]
    return model.but(encoding=model.encoding.but(inputs=inputs))


def _named(one: Input, site: Site) -> Input:
    text = one.column.text(site.table)
    customers = (
        customers_by_label(text, site.customers.numbers) if site.customers else text.counts()
    )
    customers *= ~name_people(text.labels)
    common = [at for at in np.argsort(customers, stable=True) if customers[at] >= MIN_ROWS_TO_NAME]
    names = {cell_name(hash_cell(text.keys[at])): text.labels[at] for at in common}
    named = one.but(categories=[names.get(cell or "", cell) for cell in one.categories])
    return named.but(hashed=bool(named.unnamed))
