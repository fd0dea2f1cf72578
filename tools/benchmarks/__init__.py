"""One module per `tiercel benchmark NAME`."""
