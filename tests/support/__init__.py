"""What the tests share. The fixtures are in conftest.py."""

import uuid


def unique(prefix):
    """A name that no other test uses, valid unquoted in SQL and in Kafka."""
    return f"{prefix}_{uuid.uuid4().hex[:10]}"
