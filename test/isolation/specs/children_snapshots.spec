# At REPEATABLE READ a save must not mix its lists with those that another has committed since its
# snapshot, however deep they are, and although neither has to write the parent.

setup
{
  CREATE TABLE o (id int PRIMARY KEY);
  CREATE TABLE l (id int PRIMARY KEY, o int REFERENCES o, qty int);
  CREATE TABLE n (l int REFERENCES l, note text, PRIMARY KEY (l, note));
  CREATE FUNCTION save(note text, qty int) RETURNS text LANGUAGE sql AS $$
    SELECT action FROM upsert(NULL::o,
      jsonb_build_object('id', 1, 'l', jsonb_build_array(
        jsonb_build_object('id', 1, 'n', ARRAY[note]), jsonb_build_object('id', 2, 'qty', qty))),
      ARRAY['id'],
      jsonb_build_object('children', jsonb_build_object('l', jsonb_build_object('table', 'l', 'keys', 'id',
        'children', jsonb_build_object('n', jsonb_build_object('table', 'n', 'keys', 'l,note', 'as', 'note')))))) $$;
  SELECT save('first', 1);
}
teardown { DROP FUNCTION save; DROP TABLE n, l, o; }

session early
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM o; }
step change_line { SELECT save('first', 2); }
step commit { COMMIT; }

session other
step change_note { SELECT save('theirs', 1); }
step show { SELECT note, (SELECT sum(qty) FROM l) FROM n; }

permutation change_note change_line commit show
