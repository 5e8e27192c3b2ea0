"""A site's purpose, and what it has spent, in words."""

from fedfair.privacy.accounting import DELTA, epsilon_of
from fedfair_client.folder import SiteFolder
from fedfair_client.ledger import Ledger, spent_by_month
from fedfair_client.purpose import pinned_purpose


def privacy_status(folder: SiteFolder) -> str:
    policy, accounts, lines = folder.policy(), Ledger(folder.path).accounts(), []
    if purpose := pinned_purpose(folder.path):
        lines.append(f"Purpose: {purpose}.")
    if offered := folder.offered_purpose():
        lines.append(f"Offered, and refused until you accept {offered.fingerprint}: {offered}.")
    time = accounts[-1].time if accounts else None
    everywhere, by_month = spent_by_month(accounts, time)
    spent = epsilon_of(everywhere + max(by_month.values(), default=0))
    where = f", for the month of {time} that has paid most" if by_month else ""
    lines.append(f"Spent: ε {spent:.2f} of a budget of {policy.budget:g}, at δ {DELTA:g}{where}.")
    if by_month:
        every = epsilon_of(sum(one.cost for one in accounts))
        lines.append(f"For a customer with rows in every run, that adds up to ε {every:.2f}.")
    lines += [f"  {one.day}  {one.job}  ε {epsilon_of(one.cost):.2f}" for one in accounts]
    if policy.exact:
        lines.append("It has consented to exact sums, which no budget covers.")
    return "\n".join(lines)
