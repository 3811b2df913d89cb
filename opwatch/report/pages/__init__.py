"""The dashboard's data. All that it says is put in words here, and the scripts in site/ only lay it out."""
