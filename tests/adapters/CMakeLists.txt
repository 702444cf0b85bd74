millpond_add_folders(.)
