"""Search homes and customers."""

from alembic import op

from hearthbeat_chassis.schema import execute_at_length

revision = "0006"
down_revision = "0005"

TERMS = """
CREATE FUNCTION terms(words text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT array_to_tsvector(
        ARRAY(SELECT substr(words, place, 3) FROM generate_series(1, length(words)) AS place)
    )
$$"""


def upgrade() -> None:
    if op.get_bind().dialect.name != "postgresql":
        return
    op.execute(TERMS)
    for table, column in (("properties", "search_text"), ("users", "email")):
        # Every search reads all of the pending list, which is 4 MB unless it is told otherwise.
        execute_at_length(
            f"CREATE INDEX ix_{table}_terms ON {table} USING gin (terms({column})) "
            "WITH (gin_pending_list_limit = 256)"
        )
