-- Option "children": writes a parent, and then syncs each of its lists, one parent at a time.

-- Runs the sync of one list. Returns whether it changes a row, or the error with its path below the list.
CREATE FUNCTION @schema@.upsert__sync_list(blank anyarray, request @schema@.upsert__request, elements jsonb[],
                                           OUT is_changed boolean, OUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  context text;
  path text;
  detail text;
  hint text;
  schema text;
  relation text;
  attribute text;
  rule text;
BEGIN
  SELECT count(*) > 0 INTO is_changed FROM @schema@.upsert__sync(blank, request, elements, NULL)
  WHERE action IN ('inserted', 'updated', 'deleted');
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT, path = PG_DATATYPE_NAME, detail = PG_EXCEPTION_DETAIL,
    hint = PG_EXCEPTION_HINT, schema = SCHEMA_NAME, relation = TABLE_NAME, attribute = COLUMN_NAME, rule = CONSTRAINT_NAME;
  -- An error for one element comes from upsert__throw_for, which names it in the context.
  context := substring(context, E'/\\* input row (\\d+)');
  IF NOT (@schema@.upsert__is_row_fault(SQLSTATE) OR context IS NOT NULL AND SQLSTATE IN ('42701', '42703')) THEN
    RAISE;
  END IF;
  error := @schema@.upsert__error(SQLSTATE, SQLERRM, detail, hint, schema, relation, attribute, rule)
    || jsonb_build_object('path', coalesce('[' || context || ']' || coalesce('.' || nullif(path, ''), ''), ''));
END $$;

-- Returns an input's list, NULL if its children stay, or else an object that is the error.
CREATE FUNCTION @schema@.upsert__list_of(request @schema@.upsert__request, input jsonb, field text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
  list constant jsonb := @schema@.upsert__field(request, input, field);
BEGIN
  IF list IS NULL OR list = 'null' AND request.options @> '{"skip_nulls": true}' THEN
    RETURN NULL;
  END IF;
  RETURN CASE jsonb_typeof(list) WHEN 'array' THEN list ELSE jsonb_build_object('path', field) || CASE list
    WHEN 'null' THEN @schema@.upsert__error('22004', format('list "%s" is null', field), NULL,
      'To delete its rows, send []. To keep them, leave the field out or use skip_nulls.')
    ELSE @schema@.upsert__error('22023', format('list "%s" must be an array, not a JSON %s', field, jsonb_typeof(list)), NULL,
      'Put even a single element in brackets, and encode the list only once.') END END;
END $$;

-- Says whether a referring column can hold a value. Cut or rounded, it would refer to another row.
CREATE FUNCTION @schema@.upsert__fits(col @schema@.upsert__column, value jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM @schema@.upsert__require_exact(value, col.type, col.typmod, col.name);
  EXECUTE format('SELECT $1::%s', col.type::regtype) USING @schema@.upsert__vetted(value, col.base, col.name) #>> '{}';
  RETURN true;
EXCEPTION WHEN data_exception OR check_violation THEN
  RETURN false;
END $$;

-- Returns the request for the children of one parent, or NULL if it can have none. "mode" is "write",
-- "delete" if the parent goes, "foresee" for a dry run, or "probe" to ask whether anything differs.
CREATE FUNCTION @schema@.upsert__scoped_to(link jsonb, parent jsonb, mode text) RETURNS @schema@.upsert__request
LANGUAGE plpgsql AS $$
DECLARE
  request @schema@.upsert__request := @schema@.upsert__inner_request(link);
  col @schema@.upsert__column;
  value jsonb;
BEGIN
  FOR n IN 0..jsonb_array_length(link->'columns') - 1 LOOP
    col := @schema@.upsert__named(request, link->'columns'->>n);
    value := parent->(link->'referenced'->>n);
    IF value = 'null' AND mode <> 'foresee' THEN
      RETURN NULL;
    ELSIF value = 'null' THEN
      request.tentative := request.tentative || col.name;
    ELSIF link->'may_not_fit' = 'true' AND NOT @schema@.upsert__fits(col, value) THEN
      RETURN NULL;
    END IF;
    request.scope := jsonb_set(request.scope, ARRAY[col.name], value);
  END LOOP;
  request.options := request.options || jsonb_build_object('scope', request.scope);
  request.is_dry_run := mode IN ('foresee', 'probe');
  request.is_probe := mode = 'probe';
  IF mode = 'delete' THEN
    -- When their parent goes, no option keeps a child.
    request.options := request.options - '{soft_delete,only_if,unless,delete,park}'::text[] || '{"max_deletes": -1}';
    request.soft_delete := NULL;
  END IF;
  RETURN request;
END $$;

-- Syncs the lists of one input. Returns the fields of those that change a row, or the first error.
CREATE FUNCTION @schema@.upsert__sync_lists(parent anyelement, request @schema@.upsert__request, input jsonb, mode text,
                                            OUT changed text[], OUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  link jsonb;
  list jsonb;
  elements jsonb[];
  inner_request @schema@.upsert__request;
  is_changed boolean;
  is_null boolean;
BEGIN
  FOR link IN
    SELECT value FROM jsonb_array_elements(request.relations->'children') WITH ORDINALITY
    ORDER BY CASE mode WHEN 'delete' THEN -ordinality ELSE ordinality END
  LOOP
    list := CASE mode WHEN 'delete' THEN '[]' ELSE @schema@.upsert__list_of(request, input, link->>'field') END;
    CONTINUE WHEN list IS NULL;
    inner_request := @schema@.upsert__scoped_to(link, @schema@.upsert__exact_json(parent), mode);
    IF inner_request.relation IS NULL THEN
      is_null := EXISTS (SELECT FROM jsonb_array_elements_text(link->'referenced') AS name WHERE to_jsonb(parent)->name = 'null');
      CONTINUE WHEN mode = 'delete' OR list = '[]' AND NOT is_null;
      error := jsonb_build_object('path', link->'field') || @schema@.upsert__error(
        CASE WHEN is_null THEN '22004' ELSE '22023' END,
        format('row of table "%s" cannot have children, as the value that they would refer to %s', request.name,
               CASE WHEN is_null THEN 'is null' ELSE 'does not fit their column' END));
      RETURN;
    END IF;
    PERFORM @schema@.upsert__check_size(jsonb_array_length(list), 'children of one parent');
    elements := ARRAY(
      SELECT CASE WHEN jsonb_typeof(named) = 'object' AND link->>'position' IS NOT NULL
                  THEN jsonb_set(named, '{""}', to_jsonb(n)) ELSE named END
      FROM jsonb_array_elements(list) WITH ORDINALITY AS e (element, n),
        coalesce(CASE WHEN jsonb_typeof(element) <> 'object' AND link->>'as' IS NOT NULL
                      THEN jsonb_build_object(link->>'as', element) END, element) AS named);
    IF link->>'field' = ANY (request.typed_lists) THEN
      PERFORM @schema@.upsert__refuse(format('a typed value for column "%s" in a list', c.name), 'Send the list as JSON.')
      FROM unnest(inner_request.columns) AS c
      WHERE c.base = ANY ('{json,jsonb}'::regtype[]) AND EXISTS (
        SELECT FROM unnest(elements) AS element, jsonb_object_keys(nullif(element, 'null')) AS field
        WHERE @schema@.upsert__renamed(inner_request, field) = c.name);
      inner_request.typed_lists := @schema@.upsert__members(inner_request.options->'children');
    END IF;

    EXECUTE format('SELECT * FROM @schema@.upsert__sync_list(%s, $1, $2)', @schema@.upsert__blank_sql(inner_request.relation))
    INTO is_changed, error USING inner_request, elements;
    IF error IS NOT NULL THEN
      error := error || jsonb_build_object('path', concat(link->>'field', error->>'path'));
      RETURN;
    ELSIF is_changed THEN
      changed := @schema@.upsert__among(@schema@.upsert__members(request.options->'children'), changed || (link->>'field'));
    END IF;
  END LOOP;
END $$;

-- Returns the error of the first list that is none, or NULL.
CREATE FUNCTION @schema@.upsert__list_error(request @schema@.upsert__request, input jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT list FROM jsonb_object_keys(request.options->'children') AS field,
            @schema@.upsert__list_of(request, input, field) AS list
          WHERE jsonb_typeof(list) = 'object' LIMIT 1);
END $$;

-- A child's trigger may have written to its parent, which is then no longer where the step saw it.
CREATE FUNCTION @schema@.upsert__followed(request @schema@.upsert__request, step @schema@.upsert__step, before anyelement)
RETURNS @schema@.upsert__step LANGUAGE plpgsql AS $$
BEGIN
  IF @schema@.upsert__lock(ARRAY[before], request, ARRAY[step], 'NO KEY UPDATE') = 0 THEN
    SELECT (place).relation, (place).tid, writer INTO step.relation, step.tid, step.xmin
    FROM @schema@.upsert__holders(ARRAY[before], request, request.indexes) ORDER BY hits DESC LIMIT 1;
    IF NOT FOUND THEN
      PERFORM @schema@.upsert__throw(@schema@.upsert__lost_row(request, false, NULL));
    END IF;
  END IF;
  RETURN step;
END $$;

-- Carries out a step, whose row is locked, together with its input's lists. If it returns an error, the
-- caller must undo it.
CREATE FUNCTION @schema@.upsert__write_family(request @schema@.upsert__request, fields jsonb, input jsonb,
                                              step @schema@.upsert__step, before anyelement, after anyelement,
                                              OUT action text, OUT new anyelement, OUT old anyelement, OUT changed text[],
                                              OUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  result record;
  lists record;
  touch record;
BEGIN
  error := CASE WHEN NOT fields ? '' THEN @schema@.upsert__list_error(request, input) END;
  IF error IS NOT NULL THEN
    RETURN;
  ELSIF step.kind = 'delete' THEN
    BEGIN
      error := (@schema@.upsert__sync_lists(before, request, NULL, 'delete')).error;
      IF error IS NULL THEN
        result := @schema@.upsert__write_one(request, @schema@.upsert__followed(request, step, before), before, after, true);
        action := result.action;
        new := result.new;
        old := result.old;
      END IF;
      -- If a trigger keeps the parent, its children stay too.
      IF action = 'skipped' THEN
        RAISE SQLSTATE 'U0002';
      END IF;
    EXCEPTION WHEN SQLSTATE 'U0002' THEN
      NULL;
    END;
    RETURN;
  END IF;

  result := @schema@.upsert__write_one(request, step, before, after, true);
  IF NOT fields ? '' AND result.action IN ('inserted', 'updated', 'unchanged') THEN
    lists := @schema@.upsert__sync_lists(result.new, request, input, 'write');
    error := lists.error;
    IF error IS NULL AND lists.changed IS NOT NULL AND result.action = 'unchanged' THEN
      -- The parent is written only for a column that follows its changes.
      IF EXISTS (SELECT FROM unnest(request.columns) WHERE rule IN ('touch', 'revision')) THEN
        step := @schema@.upsert__followed(request, step, before);
        touch := @schema@.upsert__decide_touch(ARRAY[before], request, fields, step);
        result := @schema@.upsert__write_one(request, touch.step, touch.old, touch.new, true);
      END IF;
      result.action := 'updated';
      result.old := before;
    END IF;
    changed := CASE WHEN result.action = 'updated' THEN coalesce(result.changed, '{}') || lists.changed END;
  END IF;
  action := result.action;
  new := result.new;
  old := result.old;
  changed := coalesce(changed, result.changed);
END $$;

-- Decides for a parent of which only the children change. The guards have let it pass already.
CREATE FUNCTION @schema@.upsert__decide_touch(blank anyarray, request @schema@.upsert__request, fields jsonb,
                                              INOUT step @schema@.upsert__step, OUT old anyelement, OUT new anyelement)
LANGUAGE plpgsql AS $$
DECLARE
  decision record;
BEGIN
  request.options := request.options - '{only_if,unless}'::text[];
  request.version := '{}';
  request.within := '{}';
  request.soft_delete := NULL;
  SELECT * INTO decision FROM @schema@.upsert__decide(
    blank, request, @schema@.upsert__sampled(ARRAY[fields - ARRAY(
      SELECT name FROM unnest(request.columns) WHERE rule NOT IN ('touch', 'revision'))]),
    ARRAY[step.relation], ARRAY[step.tid], true);
  step := decision.step;
  old := decision.old;
  new := decision.new;
END $$;

-- Completes the plan of a sync. A parent that is the same gets the kind "children" if its lists may
-- differ, so a sync in which nothing differs locks nothing. In a dry run this foresees the result.
CREATE FUNCTION @schema@.upsert__compare_children(request @schema@.upsert__request, fields jsonb[], inputs jsonb[],
                                                  INOUT steps @schema@.upsert__step[], olds anyarray, INOUT news anyarray,
                                                  INOUT errors jsonb[], OUT lists jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
  foresees constant boolean := request.is_dry_run AND NOT request.is_probe;
  step @schema@.upsert__step;
  error jsonb;
  result record;
  touch record;
BEGIN
  FOR n IN 1..coalesce(cardinality(steps), 0) LOOP
    step := steps[n];
    lists[n] := NULL;
    CONTINUE WHEN step.action = 'rejected' OR step.ord > cardinality(inputs);
    error := @schema@.upsert__list_error(request, inputs[step.ord]);
    IF error IS NULL AND (step.action = 'unchanged' OR foresees AND step.action IN ('inserted', 'updated')) THEN
      result := @schema@.upsert__sync_lists(CASE WHEN step.tid IS NULL THEN news[n] ELSE olds[n] END, request, inputs[step.ord],
                                            CASE WHEN foresees THEN 'foresee' ELSE 'probe' END);
      error := CASE WHEN foresees THEN result.error END;
      lists[n] := to_jsonb(result.changed);
      IF step.action = 'unchanged' AND (result.changed IS NOT NULL OR result.error IS NOT NULL) THEN
        IF foresees THEN
          touch := @schema@.upsert__decide_touch(ARRAY[olds[n]], request, fields[step.ord], step);
          news[n] := touch.new;
          step.written := (touch.step).written;
        END IF;
        step.action := 'updated';
        step.kind := 'children';
      END IF;
    END IF;
    IF error IS NOT NULL THEN
      step.action := 'rejected';
      step.kind := NULL;
      errors[n] := error;
    END IF;
    steps[n] := step;
  END LOOP;

  -- A write for one parent may change a list that was found equal, which must then be synced too.
  IF NOT request.is_dry_run AND EXISTS (SELECT FROM unnest(steps) WHERE kind IS NOT NULL)
     AND @schema@.upsert__can_families_meet(request) THEN
    FOR n IN 1..cardinality(steps) LOOP
      CONTINUE WHEN (steps[n]).action <> 'unchanged' OR (steps[n]).ord > cardinality(inputs);
      steps[n].action := 'updated';
      steps[n].kind := 'children';
    END LOOP;
  END IF;
END $$;

