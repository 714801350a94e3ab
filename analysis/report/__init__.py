"""report.html: findings, figures, a table and the scenario, in one file that loads nothing."""
