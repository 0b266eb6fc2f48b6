"""Fills a database faster than chat could, by copying the rows of one waiting conversation."""

import sqlalchemy as sa

from sayso.sandbox import Place

from .lab import Running

_OWNER_COLUMNS = ("address", "conversation", "thread")


def copy_conversation(bot: Running, place: Place, copies: int) -> None:
    """Each copy has its own chat and request id, and the same requester."""
    with bot.database().connect() as connection:
        tables = sa.MetaData()
        tables.reflect(connection)
        requests = tables.tables["requests"].c
        request = connection.scalar(sa.select(requests.id).where(requests.address == place.address))
        first = connection.execute(sa.select(sa.func.count()).select_from(requests.id.table)).scalar_one()
        numbers = sa.select(sa.literal(first).label("n")).cte(recursive=True, nesting=True)
        numbers = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < first + copies - 1))
        suffix = "x" + sa.cast(numbers.c.n, sa.Text)

        def copied(column: sa.Column[object]) -> sa.ColumnElement[object]:
            if column.name == "id" and isinstance(column.type, sa.Integer):
                return -(numbers.c.n * sa.literal(10**6, sa.BigInteger) + column)
            if not isinstance(column.type, sa.String):
                return column
            if column.name in ("key", *_OWNER_COLUMNS):
                return column + suffix
            return sa.func.replace(column, request, request + suffix)

        for table in tables.tables.values():
            owner = next((table.c[name] for name in _OWNER_COLUMNS if name in table.c), None)
            if owner is None:
                continue
            rows = sa.select(*map(copied, table.c)).join_from(table, numbers, sa.true())
            connection.execute(table.insert().from_select(table.c.keys(), rows.where(owner == place.address)))
        connection.commit()
        # What Postgres would have done by itself, had the rows come over days.
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("VACUUM ANALYZE")
