"""What the stages share: state and its owners, the follow graph, draws, blocks and a round's views."""
