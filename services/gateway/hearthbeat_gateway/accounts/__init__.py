"""What accounts need apart from their rows: credentials, mail, OpenID Connect and the export."""
