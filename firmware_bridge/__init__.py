"""MAVLink 2 to the flight controller. North-east-down ends here."""
