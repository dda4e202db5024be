import polars as pl
from headrace import Context


def transform(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    factor = 1 + float(context.properties["percent"]) / 100
    return rows.with_columns(salary_updated=pl.col("salary") * factor)
