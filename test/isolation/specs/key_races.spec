# Races through composite, partial and expression keys, and through options.
# Comments give the outcome at READ COMMITTED. A lost race is 40001 at the two higher levels.

setup
{
  CREATE TABLE t (
    tenant int DEFAULT 1, code text, email text, gone bool DEFAULT false, phone text UNIQUE,
    crm text, version int, doc jsonb, UNIQUE (tenant, code));
  CREATE UNIQUE INDEX ON t (lower(email)) WHERE NOT gone;
  INSERT INTO t (code, email, version) VALUES ('a', 'a@x', 1);
  CREATE FUNCTION nested(key text) RETURNS jsonb RETURN jsonb_build_object('p', jsonb_build_object(key, 1));
  CREATE FUNCTION put(code text = NULL, email text = NULL, phone text = NULL, crm text = NULL,
                      version int = 1, doc jsonb = NULL, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    SELECT action INTO outcome
    FROM (SELECT code, email, phone, crm, version, doc) input,
      upsert_row('t', to_jsonb(input), ARRAY['tenant,code', 'email'], set_once => ARRAY['crm'],
                 merge => ARRAY['doc'], version => 'version', skip_nulls => true);
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP TABLE t; DROP FUNCTION put, nested; }

session other
setup { BEGIN; }
step insert_b { SELECT * FROM put(code => 'b', email => 'b@x', phone => '1', doc => nested('x')); }
step insert_b_v3 { SELECT * FROM put(code => 'b', version => 3); }
step edit_a { SELECT * FROM put(code => 'a', crm => 'X', doc => nested('x')); }
step edit_a_v3 { SELECT * FROM put(code => 'a', version => 3); }
step soft_delete { UPDATE t SET gone = true; }
step commit { COMMIT; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step code_b { SELECT * FROM put(code => 'b', version => 2, doc => nested('y')); }
step email_b { SELECT * FROM put(email => 'B@X'); }
step a_takes_email_b { SELECT * FROM put(code => 'a', email => 'B@X'); }
step phone { SELECT * FROM put(code => 'c', phone => '1'); }
step code_a { SELECT * FROM put(code => 'a', version => 2, doc => nested('y')); }
step email_a { SELECT * FROM put(email => 'A@X'); }
step claim_a { SELECT * FROM put(code => 'a', crm => 'Y'); }
step done { COMMIT; SELECT code, email, gone, crm, version, doc FROM t ORDER BY code; }

# Two first inserts, through each kind of key: updated, and the patches add up.
permutation rc insert_b code_b commit done
permutation rr insert_b code_b commit done
permutation ser insert_b code_b commit done
permutation rc insert_b email_b commit done
permutation rr insert_b email_b commit done
permutation ser insert_b email_b commit done

# A key change runs into the new row: 23U01.
permutation rc insert_b a_takes_email_b commit done
permutation rr insert_b a_takes_email_b commit done
permutation ser insert_b a_takes_email_b commit done

# A unique index that is no key: 23505. A higher level has lost a race, but its retry must not.
permutation rc insert_b phone commit done
permutation rr insert_b phone commit done rr phone done
permutation ser insert_b phone commit done ser phone done

# The row leaves the partial index during the wait: inserted.
permutation rc soft_delete email_a commit done
permutation rr soft_delete email_a commit done
permutation ser soft_delete email_a commit done

# The options judge the row as the other side left it: merged, stale, stale, 23U02.
permutation rc edit_a code_a commit done
permutation rr edit_a code_a commit done
permutation ser edit_a code_a commit done
permutation rc edit_a_v3 code_a commit done
permutation rr edit_a_v3 code_a commit done
permutation ser edit_a_v3 code_a commit done
permutation rc insert_b_v3 code_b commit done
permutation rr insert_b_v3 code_b commit done
permutation ser insert_b_v3 code_b commit done
permutation rc edit_a claim_a commit done
permutation rr edit_a claim_a commit done
permutation ser edit_a claim_a commit done
