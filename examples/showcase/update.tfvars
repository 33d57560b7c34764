title = "The big shop"
