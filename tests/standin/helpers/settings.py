from helpers import files


def get_settings():
    return {"agent_profile": "agent0", "workdir_path": files.get_abs_path("usr", "workdir")}
