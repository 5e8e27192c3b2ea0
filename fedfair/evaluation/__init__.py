"""The questions that count scores, and the audit, selection and explanation built on them."""
