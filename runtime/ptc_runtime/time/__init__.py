"""The calendar values of java.time, and their patterns."""
