/* Fills, indexes, joins and updates an in-memory database of the given number of rows. */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int columns, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < columns; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < columns ? '|' : '\n');
    return 0;
}

static void run(sqlite3 *db, const char *sql) {
    if (sqlite3_exec(db, sql, print_row, NULL, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(db));
        exit(1);
    }
}

int main(int argc, char **argv) {
    int rows = argc > 1 ? atoi(argv[1]) : 1000;
    unsigned seed = 1;
    sqlite3 *db;
    sqlite3_stmt *insert;
    sqlite3_open(":memory:", &db);
    run(db, "PRAGMA temp_store = MEMORY");
    run(db, "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, item TEXT, price REAL); BEGIN");
    sqlite3_prepare_v2(db, "INSERT INTO orders(customer, item, price) VALUES(?, ?, ?)", -1, &insert, NULL);
    for (int i = 0; i < rows; i++) {
        char item[32];
        seed = seed * 1664525 + 1013904223;
        snprintf(item, sizeof item, "item-%x", seed >> 14);
        sqlite3_bind_int(insert, 1, (seed >> 8) % (rows / 20 + 1));
        sqlite3_bind_text(insert, 2, item, -1, SQLITE_TRANSIENT);
        sqlite3_bind_double(insert, 3, (seed >> 20) / 4.0);
        sqlite3_step(insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    run(db, "COMMIT; CREATE INDEX by_customer ON orders(customer); CREATE INDEX by_item ON orders(item)");
    run(db, "CREATE TABLE customers AS SELECT customer AS id, count(*) AS n, sum(price) AS total "
            "FROM orders GROUP BY customer");
    run(db, "SELECT count(*), max(total), avg(n) FROM customers");
    run(db, "SELECT c.n, count(*), sum(o.price) FROM customers c JOIN orders o ON o.customer = c.id "
            "GROUP BY c.n ORDER BY 2 DESC, 1 LIMIT 3");
    run(db, "SELECT count(DISTINCT substr(item, 1, 9)) FROM orders WHERE item LIKE '%a%'");
    run(db, "UPDATE orders SET price = price * 2, item = upper(item) WHERE customer % 3 = 0");
    run(db, "DELETE FROM orders WHERE id % 5 = 0");
    run(db, "SELECT item, price FROM orders ORDER BY price DESC, id LIMIT 3");
    for (int i = 0; i < rows / 20; i++) {
        char *sql = sqlite3_mprintf("UPDATE orders SET price = price + 1 WHERE id = %d", i * 7 + 1);
        run(db, sql);
        sqlite3_free(sql);
    }
    run(db, "SELECT count(*), sum(price) FROM orders");
    return sqlite3_close(db);
}
