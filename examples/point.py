class Point:
    def __init__(self, x, y):
        self.x = <FILL>
        self.y = <FILL>
