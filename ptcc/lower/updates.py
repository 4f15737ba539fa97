lower_update = None
