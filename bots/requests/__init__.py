"""Requests: from a pause to a card, and from votes to a decision."""
