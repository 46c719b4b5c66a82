"""Writes the files of this folder with other programs' writers.

Needs NumPy, pandas, pyarrow, openpyxl, xlwt, pyxlsbwriter and odfpy.
"""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P
from pyxlsbwriter import XlsbWriter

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

# The other kinds of workbook hold one table. The writer of .xlsb has no times of day, so there they are text.
names = ["taken", "at", "flow", "soil", "wet"]
rows = [
    [dt.datetime(2024, 1, 31), dt.time(14, 30), 1.234, "sèche", True],
    [dt.datetime(2024, 2, 1, 6, 0, 30), dt.time(0, 0, 1), -7, "clay", False],
]

book = xlwt.Workbook()
sheet = book.add_sheet("Wells")
styles = [xlwt.easyxf(num_format_str=form) for form in ["yyyy-mm-dd hh:mm:ss", "hh:mm:ss", *["General"] * 3]]
for row, cells in enumerate([names, *rows]):
    for column, (cell, style) in enumerate(zip(cells, styles, strict=True)):
        sheet.write(row, column, cell, style)
book.save(HERE / "book.xls")

with XlsbWriter(str(HERE / "book.xlsb")) as book:
    book.add_sheet("Wells")
    book.write_sheet([names, *([taken, str(at), *rest] for taken, at, *rest in rows)])


def ods_cell(value: object) -> TableCell:
    """A cell as LibreOffice stores it: a time of day is a duration."""
    match value:
        case bool():
            return TableCell(valuetype="boolean", booleanvalue=str(value).lower())
        case int() | float():
            return TableCell(valuetype="float", value=value)
        case dt.datetime():
            return TableCell(valuetype="date", datevalue=value.isoformat().removesuffix("T00:00:00"))
        case dt.time():
            return TableCell(valuetype="time", timevalue=value.strftime("PT%HH%MM%SS"))
    cell = TableCell(valuetype="string")
    cell.addElement(P(text=value))
    return cell


book, sheet = OpenDocumentSpreadsheet(), Table(name="Wells")
for cells in [names, *rows]:
    sheet.addElement(row := TableRow())
    for cell in cells:
        row.addElement(ods_cell(cell))
book.spreadsheet.addElement(sheet)
book.save(HERE / "book.ods")

np.save(HERE / "columns.npy", np.asfortranarray([[1, 2, 3], [4, 5, 6]], ">i2"))
