"""The checks behind `diagnose`. Each takes a case and yields its findings."""
