"""`tiercel report`: reads a flight log into the data that the report page draws."""
