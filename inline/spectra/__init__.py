"""From raw counts to the reflectance of product pixels."""
