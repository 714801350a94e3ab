"""What the stages share: state, the follow graph, random streams and the component base."""
