"""One cluster with one state folder, and the steps that sweeps and topic operations share."""
