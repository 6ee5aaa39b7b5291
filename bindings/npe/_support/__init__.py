"""What every other package needs: errors, types, files, tables and tasks."""
