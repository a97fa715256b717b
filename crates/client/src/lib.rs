//! What every front end of cxagent needs: events folded into state, and the wording of verdicts and questions.
