"""From a scheduled function to loops that code generation can emit as they are. `pipeline` lists the passes."""
