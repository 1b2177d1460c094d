"""Plotly figures as plain dicts. They only draw: every number comes from foray.comparisons."""
