import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** The Postgres JDBC driver, as a BI tool uses it. The argument is the URL. */
public class JdbcClient {
    public static void main(String[] arguments) throws Exception {
        try (Connection db = DriverManager.getConnection(
                arguments[0], System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            db.createStatement().execute("CREATE TABLE orders (venue text, id bigint, "
                + "price numeric(8, 2), day date, at timestamp, sizes int[], PRIMARY KEY (id, venue))");
            db.createStatement().execute("CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM orders");
            browse(db.getMetaData());
            write(db);
            read(db);
        }
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        expect("[ticktable]", meta.getCatalogs(), "TABLE_CAT");
        expect("[pg_catalog, public]", meta.getSchemas(), "TABLE_SCHEM");
        String[] kinds = {"TABLE", "VIEW", "MATERIALIZED VIEW"};
        expect("[total MATERIALIZED VIEW, orders TABLE]",
            meta.getTables(null, "public", "%", kinds), "TABLE_NAME", "TABLE_TYPE");
        expect("[venue text 12 NO, id int8 -5 NO, price numeric 2 YES, day date 91 YES, "
                + "at timestamp 93 YES, sizes _int4 2003 YES]",
            meta.getColumns(null, "public", "orders", "%"),
            "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE", "IS_NULLABLE");
        expect("[8 2]", meta.getColumns(null, null, "orders", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS");
        expect("[id 1 orders_pkey, venue 2 orders_pkey]",
            meta.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME");
        expect("[id, venue]", meta.getIndexInfo(null, "public", "orders", false, true), "COLUMN_NAME");
        expect("[]", meta.getImportedKeys(null, "public", "orders"), "FK_NAME");
        expect(true, meta.getTypeInfo().next());
        expect(true, meta.getSQLKeywords().contains("ilike"));
        expect(Connection.TRANSACTION_READ_COMMITTED, meta.getConnection().getTransactionIsolation());
        expect("public", meta.getConnection().getSchema());
        expect(true, meta.getConnection().isValid(60));
    }

    static void write(Connection db) throws SQLException {
        db.setAutoCommit(false);
        PreparedStatement insert = db.prepareStatement("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)");
        for (int id = 0; id < 25; id++) {
            insert.setString(1, "X");
            insert.setInt(2, id);
            insert.setBigDecimal(3, BigDecimal.valueOf(id, 2));
            insert.setDate(4, java.sql.Date.valueOf("2024-05-02"));
            insert.setTimestamp(5, Timestamp.valueOf("2024-05-02 09:00:00.123456"));
            insert.setArray(6, db.createArrayOf("int4", new Integer[] {id, null}));
            insert.addBatch();
        }
        expect(25, Arrays.stream(insert.executeBatch()).sum());
        db.commit();
        expect(25, db.createStatement().executeUpdate("DELETE FROM orders"));
        db.rollback();
    }

    static void read(Connection db) throws SQLException {
        // From its fifth use, the driver names the statement and asks for the binary format.
        PreparedStatement lookup = db.prepareStatement("SELECT * FROM orders WHERE id = ? AND venue = 'X'");
        for (int id = 0; id < 10; id++) {
            lookup.setLong(1, id);
            ResultSet row = lookup.executeQuery();
            expect(true, row.next());
            expect(BigDecimal.valueOf(id, 2), row.getBigDecimal("price"));
            expect(LocalDate.of(2024, 5, 2), row.getObject("day", LocalDate.class));
            expect(Timestamp.valueOf("2024-05-02 09:00:00.123456"), row.getTimestamp("at"));
            expect(Arrays.asList(id, null), Arrays.asList((Integer[]) row.getArray("sizes").getArray()));
        }
        Statement inParts = db.createStatement();
        inParts.setFetchSize(2);
        expect("[20, 21, 22, 23, 24]", inParts.executeQuery("SELECT id FROM orders WHERE id >= 20 ORDER BY id"), "id");
        expect("[25]", inParts.executeQuery("SELECT n FROM total"), "n");
        inParts.setFetchSize(1);
        ResultSet changes = inParts.executeQuery("SUBSCRIBE total");
        for (String change : List.of("reset", "insert", "commit")) {
            changes.next();
            expect(change, changes.getString("tt_change"));
        }
    }

    static void expect(String expected, ResultSet rows, String... columns) throws SQLException {
        List<String> found = new ArrayList<>();
        while (rows.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(rows.getString(column));
            }
            found.add(row.toString());
        }
        expect((Object) expected, (Object) found.toString());
    }

    static void expect(Object expected, Object found) {
        if (!expected.equals(found)) {
            throw new AssertionError(found + " is not " + expected);
        }
    }
}
