import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Runs queries through the JDBC driver at its default settings, and prints the sorted first column
 * of each. After the URL, the arguments come in fours: SQL, its parameter, maxRows and fetchSize.
 */
public class Query {
    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection(args[0])) {
            for (int i = 1; i < args.length; i += 4) {
                int fetchSize = Integer.parseInt(args[i + 3]);
                connection.setAutoCommit(fetchSize == 0);
                try (PreparedStatement statement = connection.prepareStatement(args[i])) {
                    statement.setLong(1, Long.parseLong(args[i + 1]));
                    statement.setMaxRows(Integer.parseInt(args[i + 2]));
                    statement.setFetchSize(fetchSize);
                    ResultSet rows = statement.executeQuery();
                    List<Long> values = new ArrayList<>();
                    while (rows.next()) {
                        values.add(rows.getLong(1));
                    }
                    Collections.sort(values);
                    System.out.println(values);
                }
                connection.setAutoCommit(true);
            }
        }
    }
}
