"""What differs between frameworks on the driver's side: their builds, flavors and catalogs."""
