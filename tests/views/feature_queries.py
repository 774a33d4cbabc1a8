"""The views of the seeded test, by feature. `a` and `b` have the key `id`, and `c` has none.

A query that ends in ORDER BY, or in LIMIT or OFFSET after it, must come in that order too.
"""

EXPRESSIONS = [
    "SELECT * FROM a",
    "SELECT g, k FROM c",
    "SELECT id, n * 2 + k AS m, upper(g) || '!' AS loud FROM a WHERE n > 0 OR g IS NULL",
    "SELECT k FROM a WHERE g LIKE 'a%' AND k IN (0, 1, 3) AND x BETWEEN -2 AND 2",
    "SELECT id, CASE WHEN n <> 0 THEN 12 / n END AS q, coalesce(g, 'none') AS g FROM a",
    "SELECT id FROM a WHERE n <> 0 AND 12 / n > 3",
    "SELECT id, d * d AS square, d + 0.05 AS more FROM a WHERE flag",
    "SELECT id, place['x'] AS x, tags[1] AS tag FROM a",
    "SELECT k FROM a WHERE 1 = 0",
    "SELECT DISTINCT g, k FROM a",
    "SELECT DISTINCT odd FROM a",
    "SELECT DISTINCT flag, tags FROM a",
    "SELECT k, g FROM a UNION ALL SELECT k, g FROM c UNION ALL SELECT 7, 'seven'",
    "SELECT n FROM a UNION ALL SELECT k FROM a",
    "SELECT k FROM a UNION SELECT k FROM b",
    "SELECT k, g FROM a INTERSECT SELECT k, g FROM c",
    "SELECT k, g FROM a EXCEPT SELECT k, g FROM c",
    "SELECT id, unnest(tags) AS tag FROM a",
    "SELECT id, unnest(tags) AS tag, unnest([k, n]) AS other FROM a",
    "SELECT unnest(unnest([tags, [k]])) AS tag FROM a",
    "SELECT id, unnest(place) FROM a",
    "SELECT DISTINCT id FROM (SELECT id, unnest(tags) AS tag FROM a)",
    "SELECT id, count(*) AS c FROM (SELECT id, unnest(tags) AS tag FROM a) GROUP BY id",
    "SELECT id, count(*) AS c FROM (SELECT id, unnest(tags) AS tag FROM a) GROUP BY id, tag",
    "SELECT b.id FROM b LEFT JOIN (SELECT id, unnest(tags) AS tag FROM a) t ON b.k = t.id",
    "SELECT tag, count(*) AS uses FROM (SELECT unnest(tags) AS tag FROM a) GROUP BY tag",
]

GROUPS = [
    "SELECT count(*) AS c FROM a",
    "SELECT count(n) AS c, sum(n) AS s, avg(n) AS m, min(g) AS lo, max(t) AS hi FROM a",
    "SELECT count(*) AS c, sum(d) AS s, max(x) AS hi FROM a WHERE k = 1 AND flag",
    "SELECT count(*) AS c, sum(n) AS s FROM a WHERE 1 = 0",
    "SELECT g, count(*) AS c, count(n) AS cn, sum(n) AS s, avg(n) AS m FROM a GROUP BY g",
    "SELECT g, k, sum(x) AS s, avg(x) AS m, min(x) AS lo, max(x) AS hi FROM a GROUP BY g, k",
    "SELECT k, sum(d) AS s, avg(d) AS m, min(d) AS lo, max(d * n) AS hi FROM a GROUP BY k",
    """SELECT k, min(g) AS lo, max(g) AS hi, bool_and(flag) AS e, bool_or(flag) AS s FROM a
       GROUP BY k""",
    "SELECT k, count(*) AS c, sum(n) AS s, max(n) AS hi FROM c GROUP BY k",
    "SELECT sum(n) AS s FROM c GROUP BY g",
    "SELECT k % 2 AS parity, sum(n + 1) AS s FROM a GROUP BY k % 2",
    "SELECT odd, count(*) AS c FROM a GROUP BY odd",
    """SELECT k, sum(odd) AS s, min(odd) AS lo, max(odd) AS hi, count(DISTINCT odd) AS c
       FROM a GROUP BY k""",
    "SELECT g, sum(n) AS s FROM a GROUP BY g HAVING count(*) > 2 AND min(n) < 0",
    "SELECT count(DISTINCT k) AS c FROM c",
    """SELECT g, count(DISTINCT k) AS c, sum(DISTINCT n) AS s, avg(DISTINCT x) AS m FROM a
       GROUP BY g""",
    """SELECT k, count(*) FILTER (WHERE flag) AS c, sum(12 * n) FILTER (WHERE n <> 1) AS s,
       max(g) FILTER (WHERE n > 0) AS hi, count(DISTINCT g) FILTER (WHERE x < 0) AS d
       FROM a GROUP BY k""",
    "SELECT c, count(*) AS groups FROM (SELECT count(*) AS c FROM a GROUP BY g, k) GROUP BY c",
    "SELECT date_trunc('hour', t) AS bucket, count(*) AS c, max(x) AS hi FROM a GROUP BY 1",
    """SELECT g, date_bin(INTERVAL '15 minutes', t) AS bucket, first_value(x ORDER BY t,
       id) AS open, last_value(x ORDER BY t, id) AS close, sum(n) AS volume FROM a GROUP BY
       1, 2""",
    "SELECT k, last_value(g ORDER BY n DESC NULLS FIRST, id) AS g FROM a GROUP BY k",
]

JOINS = [
    "SELECT a.id, b.id AS other FROM a JOIN b ON a.k = b.k",
    "SELECT a.n, c.n AS other FROM a JOIN c ON a.k = c.k AND a.g = c.g",
    "SELECT count(*) AS c FROM a JOIN c USING (k)",
    "SELECT a.id, b.g FROM a JOIN b ON a.k = b.id",
    "SELECT a.id, b.id AS other FROM a JOIN b ON a.n + 1 = b.k AND a.id < b.id",
    "SELECT l.id, r.id AS other FROM a l JOIN a r ON l.k = r.k WHERE l.n < r.n",
    "SELECT l.id, r.id AS other FROM a l JOIN a r ON l.odd = r.odd",
    "SELECT a.id, b.id AS other FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k",
    "SELECT a.id, b.id AS other FROM a JOIN b ON a.n < b.n WHERE a.flag",
    "SELECT b.k, c.n FROM b CROSS JOIN c WHERE b.n > 1",
    "SELECT a.id, c.n, b.id AS other FROM a, c, b WHERE a.k = b.k AND b.g = c.g",
    """SELECT count(*) AS c FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k JOIN c ON b.g = c.g""",
    """SELECT count(*) AS c FROM a JOIN b ON a.k = b.k JOIN c ON b.g IS NOT DISTINCT FROM c.g""",
    """SELECT a.id, w.word FROM a JOIN (VALUES (1, 'one'), (2, 'two'), (2, 'two')) w(k,
       word) USING (k)""",
    "SELECT a.id, b.id AS other, b.g FROM a LEFT JOIN b ON a.k = b.k",
    "SELECT a.id, b.g FROM a LEFT JOIN b ON a.k = b.id",
    "SELECT c.n, b.n AS other FROM c LEFT JOIN b ON c.k = b.k AND c.n > b.n",
    "SELECT c.n, b.n AS other FROM c LEFT JOIN b ON c.k = b.k AND c.n > 0 AND b.n > 0",
    "SELECT c.k, b.id FROM c LEFT JOIN b ON c.n > b.n + 2",
    "SELECT a.g, c.n FROM a RIGHT JOIN c ON a.k = c.k AND a.g <> c.g",
    "SELECT a.id, b.id AS other FROM a FULL JOIN b ON a.k = b.k",
    "SELECT l.n, r.g FROM c l FULL JOIN c r ON l.k = r.k AND l.n < r.n",
    "SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE b.id IS NULL",
    "SELECT a.id, b.n, c.g FROM a LEFT JOIN b ON a.k = b.k LEFT JOIN c ON b.n = c.n",
    "SELECT b.g, count(a.id) AS c, sum(a.d) AS s FROM b LEFT JOIN a ON a.k = b.k GROUP BY b.g",
    "SELECT a.id, 12 / coalesce(b.id + 1, 1) AS q FROM a LEFT JOIN b ON a.k = b.k",
]

SUBQUERIES = [
    "SELECT k, n FROM c WHERE k IN (SELECT k FROM b WHERE n > 0)",
    "SELECT k, n FROM c WHERE k NOT IN (SELECT k FROM b WHERE n > 1)",
    "SELECT id FROM a WHERE k NOT IN (SELECT k FROM a WHERE n = 1)",
    "SELECT id FROM a WHERE k NOT IN (SELECT k FROM b WHERE b.g = a.g)",
    "SELECT id FROM a WHERE id NOT IN (SELECT id FROM b)",
    "SELECT id FROM a WHERE n + 1 NOT IN (SELECT max(n) FROM b GROUP BY k)",
    "SELECT id FROM a WHERE k IN (SELECT k FROM b ORDER BY n, id LIMIT 2)",
    "SELECT id FROM a WHERE flag OR k IN (SELECT k FROM b WHERE n > 1)",
    "SELECT id FROM a WHERE flag OR k NOT IN (SELECT k FROM b WHERE n > 1)",
    "SELECT id FROM a WHERE (k IN (SELECT k FROM b WHERE b.g = a.g)) IS NULL",
    "SELECT id FROM a WHERE n > ALL (SELECT n FROM b WHERE k = 1)",
    "SELECT k, n FROM c WHERE EXISTS (SELECT 1 FROM b WHERE b.k = c.k)",
    "SELECT k, n FROM c WHERE EXISTS (SELECT 1 FROM b WHERE b.k = c.k AND b.n <> c.n)",
    "SELECT k, n FROM c WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = c.k)",
    "SELECT g FROM c WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = c.k AND b.n > c.n)",
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE n = 3)",
    "SELECT g FROM c WHERE n > 1 OR EXISTS (SELECT 1 FROM b WHERE b.k = c.k AND b.n < c.n)",
    "SELECT id FROM a WHERE n > (SELECT avg(n) FROM b)",
    "SELECT id FROM a WHERE n = (SELECT max(n) FROM b)",
    "SELECT id, n - (SELECT n FROM b WHERE id = 3) AS gap FROM a",
    "SELECT (SELECT count(*) FROM a) AS a, (SELECT g FROM b ORDER BY n, id LIMIT 1) AS b",
    "SELECT g, sum(n) AS s FROM a GROUP BY g HAVING sum(n) > (SELECT min(n) FROM c)",
    """SELECT a.id, b.id AS other FROM a LEFT JOIN b ON a.k = b.k AND a.n + b.n > (SELECT
       min(n) FROM c)""",
    "SELECT id FROM a WHERE n >= (SELECT max(n) FROM b WHERE b.k = a.k)",
    "SELECT id, (SELECT count(*) FROM c WHERE c.k = a.k) AS c FROM a",
    "SELECT id, s FROM a, LATERAL (SELECT sum(n) AS s FROM c WHERE c.k = a.k) sums",
    """WITH s AS (SELECT k, sum(n) AS n FROM a GROUP BY k) SELECT k FROM s WHERE n =
       (SELECT max(n) FROM s)""",
]

TOPS = [
    "SELECT id, g, n FROM a ORDER BY g DESC, n, id",
    "SELECT k, n FROM c ORDER BY n DESC, k",
    "SELECT id, x FROM a ORDER BY x DESC, id LIMIT 3",
    "SELECT id, odd FROM a ORDER BY odd, id LIMIT 5 OFFSET 6",
    "SELECT n, k FROM c ORDER BY n, k LIMIT 4 OFFSET 2",
    "SELECT n, k FROM c ORDER BY n, k OFFSET 3",
    "SELECT n FROM c ORDER BY n LIMIT 0",
    "SELECT g, sum(n) AS s FROM a GROUP BY g ORDER BY s DESC, g LIMIT 2",
    """SELECT count(g) AS c, sum(k) AS s FROM (SELECT g, k FROM a ORDER BY n NULLS FIRST,
       id LIMIT 5)""",
    "SELECT id, g FROM a QUALIFY row_number() OVER (PARTITION BY g ORDER BY x DESC, id) <= 2",
    """SELECT * FROM (SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY n) AS place FROM c)
       WHERE place < 4""",
    """SELECT * FROM (SELECT id, rank() OVER (PARTITION BY k ORDER BY n DESC) AS place FROM a)
       WHERE place <= 2""",
    "SELECT k, n, dense_rank() OVER (ORDER BY n) AS place FROM c QUALIFY place BETWEEN 2 AND 3",
    """SELECT n, rank() OVER (PARTITION BY g ORDER BY n) AS r,
       row_number() OVER (PARTITION BY g ORDER BY n) AS place FROM c QUALIFY r IN (1, 3)""",
    "SELECT id FROM a QUALIFY row_number() OVER (PARTITION BY k % 2, flag ORDER BY t, id) = 2",
    "SELECT g, id, x FROM a QUALIFY row_number() OVER (PARTITION BY g ORDER BY t DESC, id) = 1",
    "SELECT * FROM (SELECT DISTINCT ON (g) g, id, x FROM a ORDER BY g, t DESC, id)",
    "SELECT * FROM (SELECT DISTINCT ON (k, g) n + 1 AS m FROM c ORDER BY k, g, n)",
    """SELECT b.id, best.id AS best FROM b JOIN (SELECT DISTINCT ON (k) k, id FROM a ORDER
       BY k, x, id) best USING (k)""",
]

# Each may read those before it, as v0, v1 and so on.
VIEWS_ON_VIEWS = [
    "SELECT k, g, sum(n) AS s, count(*) AS c FROM a GROUP BY k, g",
    "SELECT k, max(s) AS hi, sum(c) AS c FROM v0 GROUP BY k",
    "SELECT v0.k, v0.g FROM v0 JOIN v1 ON v0.k = v1.k AND v0.s = v1.hi",
    "SELECT (SELECT count(*) FROM a) - (SELECT coalesce(sum(c), 0) FROM v1) AS lost",
    "SELECT c.n, c.g FROM c LEFT JOIN v2 ON c.k = v2.k",
    "SELECT n, count(*) AS c FROM v4 GROUP BY n ORDER BY c DESC, n LIMIT 3",
    "SELECT b.id, v0.s FROM b JOIN v0 ON b.k = v0.k",
    "SELECT v0.s FROM v0 JOIN b ON b.k = v0.k",
]

FEATURES = {
    "expressions": EXPRESSIONS,
    "groups": GROUPS,
    "joins": JOINS,
    "subqueries": SUBQUERIES,
    "tops": TOPS,
    "views on views": VIEWS_ON_VIEWS,
}
