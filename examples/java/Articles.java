// java -cp /usr/share/java/postgresql.jar Articles.java 'jdbc:postgresql://HOST/DB?user=NAME'

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.util.PSQLException;

public class Articles {
    static final String KEY_CONFLICT = "23U01";
    static final String LOST_RACE = "40001";
    static final int ATTEMPTS = 5;

    static final String SAVE = """
        SELECT action, (new).id
        FROM (SELECT ?::text AS external_key, ?::text AS slug, ?::text AS title) AS q,
             upsert(NULL::articles, q, '{external_key,slug}')""";
    static final String IMPORT = """
        SELECT action, coalesce(error->>'code', (new).id::text)
        FROM upsert(NULL::articles, ?::jsonb, '{external_key,slug}', '{"max_rejects": 10}')""";

    /** Runs a query in a transaction of its own, and again after a lost race. */
    static List<String> call(Connection connection, String query, String... parameters)
            throws SQLException {
        for (int attempt = 1; ; attempt++) {
            try (PreparedStatement statement = connection.prepareStatement(query)) {
                for (int i = 0; i < parameters.length; i++) {
                    statement.setString(i + 1, parameters[i]);
                }
                List<String> results = new ArrayList<>();
                ResultSet rows = statement.executeQuery();
                while (rows.next()) {
                    results.add(rows.getString(1) + " " + rows.getString(2));
                }
                connection.commit();
                return results;
            } catch (SQLException error) {
                connection.rollback();
                if (!LOST_RACE.equals(error.getSQLState()) || attempt == ATTEMPTS) {
                    throw error;
                }
            }
        }
    }

    static void saveArticle(Connection connection, String externalKey, String slug, String title)
            throws SQLException {
        try {
            call(connection, SAVE, externalKey, slug, title).forEach(System.out::println);
        } catch (PSQLException error) {
            if (!KEY_CONFLICT.equals(error.getSQLState())) {
                throw error;
            }
            String detail = error.getServerErrorMessage().getDetail();
            System.out.println("ARTICLE_KEY_CONFLICT: " + detail);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            connection.setAutoCommit(false);
            connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            saveArticle(connection, "feed-101", "blue-revised", "Blue notes, revised");
            saveArticle(connection, "feed-101", "green-notes", "Blue or green");
            String articles = """
                [{"external_key": "feed-303", "slug": "amber-notes", "title": "Amber notes"},
                 {"external_key": "feed-303", "slug": "green-notes", "title": "Amber or green"}]""";
            call(connection, IMPORT, articles).forEach(System.out::println);
        }
    }
}
