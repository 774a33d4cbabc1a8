// What the page knows about Arrow types.

import { DataType, DateUnit, type Field, Type } from "apache-arrow";

export const UNIT_NAMES = ["s", "ms", "us", "ns"] as const;

const PLAIN_NAMES = new Map<Type, string>([
  [Type.Utf8, "string"],
  [Type.LargeUtf8, "large_string"],
  [Type.Utf8View, "string_view"],
  [Type.LargeBinary, "large_binary"],
  [Type.BinaryView, "binary_view"],
  [Type.FixedSizeBinary, "binary"],
  [Type.LargeList, "list"],
  [Type.FixedSizeList, "list"],
]);

/** The type of a column's values, however they are encoded. */
export const valueType = ({ type }: Field): DataType =>
  DataType.isDictionary(type) ? type.dictionary : type;

export const isText = (type: DataType) =>
  [Type.Utf8, Type.LargeUtf8, Type.Utf8View].includes(type.typeId);

export const isBytes = (type: DataType) =>
  [Type.Binary, Type.LargeBinary, Type.BinaryView, Type.FixedSizeBinary].includes(type.typeId);

export const isNumeric = (type: DataType) =>
  [Type.Int, Type.Float, Type.Decimal, Type.Duration].includes(type.typeId);

/** How many of a timestamp's or a date's units make a second; undefined for other types. */
export function unitsPerSecond(type: DataType): number | undefined {
  if (DataType.isTimestamp(type)) return 1000 ** type.unit;
  if (DataType.isDate(type)) return type.unit === DateUnit.DAY ? 1 / 86_400 : 1000;
  return undefined;
}

export function typeName(type: DataType): string {
  if (DataType.isInt(type)) return `${type.isSigned ? "" : "u"}int${type.bitWidth}`;
  if (DataType.isFloat(type)) return `float${16 << type.precision}`;
  if (DataType.isDecimal(type)) return `decimal(${type.precision}, ${type.scale})`;
  const name = PLAIN_NAMES.get(type.typeId) ?? String(Type[type.typeId]).toLowerCase();
  if (DataType.isTimestamp(type) || DataType.isTime(type) || DataType.isDuration(type)) {
    return `${name}[${UNIT_NAMES[type.unit]}]`;
  }
  return name;
}
