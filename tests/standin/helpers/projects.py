from helpers.files import get_abs_path


def get_projects_parent_folder():
    return get_abs_path("usr", "projects")


def get_project_folder(name):
    return get_abs_path("usr", "projects", name)


def get_project_meta(name, *parts):
    return get_abs_path(get_project_folder(name), ".a0proj", *parts)


def get_context_project_name(context):
    return context.get_data("project")


def activate_project(context_id, name):
    from agent import AgentContext

    AgentContext.get(context_id).set_data("project", name)
