"""Writes the files of this folder with other programs' writers. Needs NumPy, pandas, pyarrow and openpyxl."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

HERE = Path(__file__).parent

moments = pd.Series(pd.to_datetime(["2024-01-31 14:30:00.25", None, "1969-12-31 23:59:59.00"]))
pd.DataFrame(
    {
        "single": np.array([0.1, np.nan, -2], np.float32),
        "half": np.array([0.5, 1, -2], np.float16),
        "whole": pd.array([-7, None, 2**53 + 1], "Int64"),
        "unsigned": np.array([0, 1, 2**32 - 1], np.uint32),
        "money": [Decimal("-12.34"), None, Decimal("0.05")],
        "day": [dt.date(2024, 1, 31), None, dt.date(1969, 12, 31)],
        "moment": moments.astype("datetime64[ns]").array,
        "zoned": moments.dt.tz_localize("Europe/Paris").array,
        "clock": [dt.time(14, 30), None, dt.time(0, 0, 1)],
        "soil": pd.Categorical(["clay", None, "sèche"]),
        "wet": [True, None, False],
        "tags": [[1], [], [2, 3]],
    },
    index=pd.Index(["a", "b", "c"], name="site"),
).to_parquet(HERE / "types.parquet", compression="zstd", row_group_size=2, store_schema=True)

book = openpyxl.Workbook()
book.active.title = "Notes"
book.active.append(["Measured in spring"])
sheet = book.create_sheet("Wells")
sheet["B2"] = "Survey of the wells"
rows = [
    ["taken", "at", "flow", "count", "wet"],
    [dt.date(2024, 1, 31), dt.time(14, 30), 1.234, "1.234", True],
    [dt.datetime(2024, 2, 1, 6, 0, 30), dt.timedelta(hours=36), "2,5", "12,5", False],
]
for row, cells in enumerate(rows, 4):
    for column, cell in enumerate(cells, 2):
        sheet.cell(row, column, cell)
book.save(HERE / "book.xlsx")

np.save(HERE / "columns.npy", np.asfortranarray([[1, 2, 3], [4, 5, 6]], ">i2"))
