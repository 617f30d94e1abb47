"""Users' data: read, checked, standardised and served in weighted blocks of rows."""
