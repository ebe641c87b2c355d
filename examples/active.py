def active_names(users):
    names = []
    for user in users:
        if user.active:
            names.append(user.name)
    return names


def greet(user):
    if user is not None:
        text = "Hello, " + user.name
        print(text)


def age_of(form):
    return int(form["age"])
