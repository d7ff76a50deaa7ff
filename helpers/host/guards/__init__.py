"""What recall and writes both rely on inside the host: store loading, the utility model, tools, health."""
