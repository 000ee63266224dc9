"""Table files made in memory, by writers other than the project's own."""

import csv
import io
import zipfile
from datetime import date, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def column_text(cells, delimiter=","):
    """A CSV file with the cells in column x, from row 2, beside a column of words."""
    return csv_text([("x", "note"), *((cell, "a") for cell in cells)], delimiter=delimiter)


def workbook_bytes(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def xlsx_with_shared_strings(strings, indices, count=2):
    """A workbook of one column that refers to a table of strings, as Excel writes them."""
    items = "".join(f"<si><t>{text}</t></si>" for text in strings)
    rows = "".join(f'<row><c t="s"><v>{index}</v></c></row>' for index in indices)
    return xlsx_with_rows(rows, f'<sst uniqueCount="{count}">{items}</sst>')


def xlsx_with_rows(rows, strings="<sst/>"):
    template, content = zipfile.ZipFile(io.BytesIO(workbook_bytes(data=[]))), io.BytesIO()
    parts = {name: template.read(name) for name in template.namelist()} | {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": strings,
    }
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def xls_bytes(hidden=(), **sheets):
    """A sheet is a list of rows, or a dict of cells by row and column from 0."""
    workbook, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for name, cells in sheets.items():
        sheet = workbook.add_sheet(name)
        sheet.visibility = int(name in hidden)
        if isinstance(cells, list):
            cells = {(r, c): cell for r, row in enumerate(cells) for c, cell in enumerate(row)}
        for (row, column), cell in cells.items():
            sheet.write(row, column, cell, *[dated] * isinstance(cell, date | time))
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def parquet_bytes(columns, **options):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, **options)
    return content.getvalue()


def contents(table):
    """A table's columns as lists, after checking that it describes itself truly."""
    data = table.to_arrow()
    data.validate(full=True)
    assert data.num_rows == table.rows
    assert [column.missing for column in table.columns] == [c.null_count for c in data.columns]
    return data.to_pydict()
