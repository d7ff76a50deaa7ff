from helpers import files


def get_settings():
    return {"workdir_path": files.get_abs_path("usr", "workdir")}
