import polars as pl


def transform(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(salary_updated=pl.col("salary") * 1.05)
