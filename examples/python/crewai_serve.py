import baton
from crewai import Agent, Crew, Task

researcher = Agent(
    role="Market researcher",
    goal="Research markets, competitors and prices",
    backstory="You check every figure twice.",
    llm="openai/gpt-4o-mini",
)
research = Task(description="Research {topic}", expected_output="Five findings", agent=researcher)
crew = Crew(name="researcher", agents=[researcher], tasks=[research], stream=True)

agent = baton.adapt(crew, examples=["Who sells e-bikes in Norway?"])

if __name__ == "__main__":
    agent.run()
