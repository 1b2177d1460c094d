"""Points are plain rows. They have no foreign key, which would double the cost of writing."""

from sqlalchemy import BigInteger, Column, Double, Table, Text

from foray.db import Base

episodes = Table(
    "episodes",
    Base.metadata,
    Column("run_id", BigInteger, primary_key=True),
    Column("phase", Text, primary_key=True),
    Column("index", BigInteger, primary_key=True),
    Column("step", BigInteger, nullable=False),
    Column("return", Double, nullable=False),
    Column("length", BigInteger),
    Column("elapsed", Double),
    sqlite_with_rowid=False,
)

metrics = Table(
    "metrics",
    Base.metadata,
    Column("run_id", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("step", BigInteger, primary_key=True),
    # SQLite stores NaN as NULL.
    Column("value", Double),
    sqlite_with_rowid=False,
)
