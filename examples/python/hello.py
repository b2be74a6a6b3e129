import baton

agent = baton.Agent("greeter", "Greets people by name")


@agent.skill(examples=["Say hello to Ada"])
def greet(message: str) -> str:
    """Write a friendly greeting."""
    return f"Hello, {message.split()[-1]}!"


if __name__ == "__main__":
    agent.run()
