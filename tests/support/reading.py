"""Messages read through a table in one step, with every value as the server prints it."""


def texts(db, query):
    result = db.run(query).pgresult
    rows = [[result.get_value(i, j) for j in range(result.nfields)] for i in range(result.ntuples)]
    return [tuple(None if value is None else value.decode() for value in row) for row in rows]


class Reader:
    """Each call makes a topic of one partition, so rows come in the messages' order."""

    def __init__(self, db, kafka, table):
        self._db, self._kafka, self._table = db, kafka, table
        self.topic = None
        self.table = None
        db.run("SET timezone = 'UTC'; SET datestyle = 'ISO'; SET intervalstyle = 'postgres'")

    def load(self, columns, messages, **options):
        """Returns the table. With messages None, it is over the latest topic."""
        if messages is not None:
            self.topic = self._kafka.topic(1, messages)
        self.table = self._table(columns, self.topic, **options)
        return self.table

    def rows(self, columns, messages, select="*", **options):
        self.load(columns, messages, **options)
        return self.select(select)

    def select(self, select):
        return texts(self._db, f"SELECT {select} FROM {self.table}")

    def column(self, columns, messages, select="*", **options):
        return [value for (value,) in self.rows(columns, messages, select, **options)]

    def error(self, columns, messages, select="*", **options):
        return self._db.error(f"SELECT {select} FROM {self.load(columns, messages, **options)}")

    def verdicts(self, columns, messages, select="v", **options):
        """For each message its value, or else why it is bad."""
        select = f"coalesce(__error, ({select})::text)"
        return self.column(f"{columns}, __error text", messages, select, error_action="keep", **options)

    def place(self, offset, column=None):
        """How errors name a message of the latest topic."""
        place = f'topic "{self.topic}", partition 0, offset {offset}'
        return f'{place}, column "{column}"' if column else place
