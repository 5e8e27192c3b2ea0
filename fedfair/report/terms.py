"""What the words on a page mean."""

from fedfair.report.document import Grid, Section

_RATES = [
    ("positive, negative", "A row whose label is true, such as a fraud, and any other row."),
    ("caught", "The share of positives that are flagged. It is also called TPR, or recall."),
    ("wrongly flagged", "The share of negatives that are flagged: the false alarms, or FPR."),
    ("95% interval", "In brackets: the range that chance in the rows allows. It leaves out drift."),
]
_RATIOS = [
    ("FPR ratio", "The least share wrongly flagged in a group, over the most. 1 is equal."),
    ("parity ratio", "The same for the share of all rows that are flagged."),
    ("0.8", "A rule of thumb for ratios. Meeting it is no finding of legal compliance."),
    ("threshold", "The score from which a row is flagged, and so raises an alert."),
    ("validation, test rows", "Both are kept out of fitting. Choices are made on the first only."),
    ("precision", "The share of alerts that are positives."),
    ("alert rate", "The share of all rows that are flagged."),
]
_AUDITS = [
    ("predictive equality", "Another name for the FPR ratio. The verdict rests on it alone."),
    ("F1", "The harmonic mean of precision and the share caught."),
    ("range", "The highest group's rate less the lowest's. Summed ranges add up the groupings."),
]
_SCORES = [
    ("AUC", "The chance that a positive scores above a negative. 0.5 is a guess."),
    ("SHAP value", "What one input adds to one row's score."),
]
_POINTS = [("points", "Percentage points: 40% to 45% is 5 points.")]
_STUDIES = [
    ("unmitigated", "Trained with no fairness method."),
    ("reweight", "The false alarms of a group that has too many count for more."),
    ("federated", "Trained across the sites, which send sums and no rows."),
    ("private", "Trained across the sites, which add noise to their sums."),
    ("ε", "The privacy budget, epsilon. The smaller it is, the more noise hides each customer."),
    ("alone", "Trained on one site's rows."),
    ("centralized", "The same training with all rows in one place, for comparison."),
]
STUDY_TERMS, SITE_TERMS, AUDIT_TERMS, EXPLANATION_TERMS = (
    Section("Terms", [Grid([], _RATES + more)], page_only=True)
    for more in (
        _RATIOS + _SCORES + _POINTS + _STUDIES,
        _RATIOS,
        _RATIOS + _AUDITS + _POINTS,
        _SCORES + _POINTS,
    )
)
