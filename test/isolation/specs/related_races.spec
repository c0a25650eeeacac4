# Saves of one parent take turns, and lookups of one new value make one row.
# The lists of the two sessions share no row, so only the parent makes the second wait.

setup
{
  CREATE TABLE customers (id serial PRIMARY KEY, email text UNIQUE);
  CREATE TABLE orders (id serial PRIMARY KEY, number text UNIQUE, rev int,
                       customer_id int REFERENCES customers);
  CREATE TABLE lines (order_id int REFERENCES orders, sku text, PRIMARY KEY (order_id, sku));
  INSERT INTO customers (email) VALUES ('ann');
  INSERT INTO orders (number, rev) VALUES ('N1', 3), ('N2', 3);
  INSERT INTO lines VALUES (1, 'A'), (2, 'A');

  -- A statement here cannot hold braces, so JSON is written with angle brackets.
  CREATE FUNCTION j(text) RETURNS jsonb RETURN translate($1, '<>', chr(123) || chr(125))::jsonb;
  CREATE FUNCTION save(data text, options text DEFAULT '<>', OUT outcome text) LANGUAGE plpgsql AS $$
  DECLARE
    way text := current_setting('test.way');
  BEGIN
    -- In a batch or a sync, the order comes with one that changes nothing.
    IF way <> 'one' THEN data := format('[%s, <"number": "N2", "rev": 3>]', data); END IF;
    EXECUTE format($query$SELECT concat_ws(' ', action, array_to_string(changed, ','))
                          FROM %s(NULL::orders, $1, ARRAY['number'], $2) WHERE ord = 1$query$,
                   CASE way WHEN 'sync' THEN 'upsert_sync' ELSE 'upsert' END)
    INTO outcome USING j(data), j('<"results": "all",
      "lookup": <"customer_id": <"by": <"email": "customer">, "missing": "insert">>,
      "children": <"lines": <"table": "lines", "keys": "order_id,sku", "as": "sku">>>')
      || CASE way WHEN 'sync' THEN j('<"delete": false>') ELSE j('<"delete_when": "gone">') END
      || j(options);
  EXCEPTION WHEN OTHERS THEN
    outcome := 'fails with ' || SQLSTATE;
  END $$;
  CREATE VIEW stored AS
  SELECT string_agg(concat_ws(' ', number, 'rev ' || rev, email,
                              (SELECT string_agg(sku, ',' ORDER BY sku) FROM lines WHERE order_id = o.id)),
                    '; ' ORDER BY number) AS orders,
         (SELECT count(*) FROM customers) AS customers
  FROM orders AS o LEFT JOIN customers AS c ON c.id = customer_id;
}
teardown { DROP VIEW stored; DROP FUNCTION save, j; DROP TABLE lines, orders, customers; }

session first
setup { BEGIN; SET LOCAL test.way = one; }
step add_b { SELECT save('<"number": "N1", "lines": ["A", "B"]>'); }
step edit_b { SELECT save('<"number": "N1", "rev": 3, "lines": ["A", "B"]>', '<"columns": <"rev": "revision">>'); }
step create_b { SELECT save('<"number": "N3", "lines": ["B"]>'); }
step remove { SELECT save('<"number": "N1", "gone": true>'); }
step plain_line { INSERT INTO lines VALUES (1, 'B'); }
step new_customer_1 { SELECT save('<"number": "N4", "customer": "bob">'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step one { BEGIN; SET LOCAL test.way = one; }
step batch { BEGIN; SET LOCAL test.way = batch; }
step sync { BEGIN; SET LOCAL test.way = sync; }
step rr { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; }
step add_c { SELECT save('<"number": "N1", "lines": ["A", "C"]>'); }
step as_it_was { SELECT save('<"number": "N1", "lines": ["A"]>'); }
step no_list { SELECT save('<"number": "N1">'); }
step edit_c { SELECT save('<"number": "N1", "rev": 3, "lines": ["A", "C"]>', '<"columns": <"rev": "revision">>'); }
step create_c { SELECT save('<"number": "N3", "lines": ["C"]>'); }
step other_order { SELECT save('<"number": "N2", "lines": ["C"]>'); }
step remove_2 { SELECT save('<"number": "N1", "gone": true>'); }
step new_customer_2 { SELECT save('<"number": "N1", "customer": "bob">'); }
step done { COMMIT; TABLE stored; }

# The second list replaces the first: A,C.
permutation one add_b add_c commit done
permutation batch add_b add_c commit done
permutation sync add_b add_c commit done
permutation one add_b add_c rollback done
# Also if it equals what was stored before: A. Without the field, the first list stays: A,B.
permutation one add_b as_it_was commit done
permutation batch add_b as_it_was commit done
permutation one add_b no_list commit done
# Both make the parent: C.
permutation one create_b create_c commit done
permutation batch create_b create_c commit done
permutation sync create_b create_c commit done
# Another parent's save does not wait.
permutation one add_b other_order commit done

# Two editors with one revision: stale, and A,B at revision 4.
permutation one edit_b edit_c commit done
permutation batch edit_b edit_c commit done

# A snapshot that cannot see the first list: 40001, and A,B.
permutation one rr add_b add_c commit done
permutation batch rr add_b add_c commit done
permutation sync rr add_b add_c commit done

# The parent is deleted first: inserted, with A,C. It is deleted second: no line is in the way.
permutation one remove add_c commit done
permutation batch remove add_c commit done
permutation sync remove add_c commit done
permutation one add_b remove_2 commit done
permutation batch add_b remove_2 commit done
permutation one plain_line remove_2 commit done

# Both look up a new customer: there are two customers, and both orders have bob.
permutation one new_customer_1 new_customer_2 commit done
permutation batch new_customer_1 new_customer_2 commit done
permutation sync new_customer_1 new_customer_2 commit done
permutation one new_customer_1 new_customer_2 rollback done
permutation one rr new_customer_1 new_customer_2 commit done
