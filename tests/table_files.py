"""Table files made in memory, by writers other than the project's own."""

import csv
import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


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
