"""The one way from a function to machine code: `driver` specialises, schedules, lowers and emits."""
