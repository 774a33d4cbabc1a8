"""TPC-H: its tables in a store, and its 22 queries. Both come from the tpchgen crate."""

import functools
import re
import subprocess

import programs

TABLES = ["region", "nation", "part", "supplier", "partsupp", "customer", "orders", "lineitem"]

# The values that the standard validates with.
PARAMETERS = {
    1: [90],
    2: [15, "BRASS", "EUROPE"],
    3: ["BUILDING", "1995-03-15"],
    4: ["1993-07-01"],
    5: ["ASIA", "1994-01-01"],
    6: ["1994-01-01", "0.06", 24],
    7: ["FRANCE", "GERMANY"],
    8: ["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    9: ["green"],
    10: ["1993-10-01"],
    11: ["GERMANY", "0.0001"],
    12: ["MAIL", "SHIP", "1994-01-01"],
    13: ["special", "requests"],
    14: ["1995-09-01"],
    15: ["1996-01-01"],
    16: ["Brand#45", "MEDIUM POLISHED", 49, 14, 23, 45, 19, 3, 36, 9],
    17: ["Brand#23", "MED BOX"],
    18: [300],
    19: ["Brand#12", "Brand#23", "Brand#34", 1, 10, 20],
    20: ["forest", "1994-01-01", "CANADA"],
    21: ["SAUDI ARABIA"],
    22: [13, 31, 23, 29, 30, 18, 17],
}
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def load(store, scale, program=None):
    """Makes the eight tables. Below scale 0.01, tpchgen may repeat a key of `partsupp`."""
    subprocess.run([*(program or programs.rust("tpch")), "load", store, str(scale)], check=True)


def query(number, program=None):
    """One SELECT, which DuckDB and ticktable both take."""
    command = [*(program or programs.rust("tpch")), "query", str(number)]
    text = subprocess.check_output(command, text=True).replace("day (3)", "day")
    text = re.sub(r":(\d+)", lambda it: str(PARAMETERS[number][int(it[1]) - 1]), text)
    text, *rest = (part.strip() for part in text.replace(":s", "").split(";"))
    if view := re.fullmatch(r"create view (.*?) as\s(.*)", text, re.DOTALL):
        text = f"with {view[1]} as ({view[2]})\n{rest[0]}"
    return f"{text}\nlimit {LIMITS[number]}" if number in LIMITS else text


@functools.cache
def queries():
    return {number: query(number) for number in PARAMETERS}
