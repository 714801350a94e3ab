"""Readers of users' own data: follower graphs, interaction logs, candidate lists and groups."""
