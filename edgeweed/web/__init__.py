"""The dashboard and the recognition service, with the access rules that they share."""
